"""NaturalBench: two questions about each of two images, whose answers alternate."""
