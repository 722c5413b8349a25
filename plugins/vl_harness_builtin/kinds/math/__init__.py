"""Mathematical questions on images, by MathVista's protocol."""
