"""Classification: zero-shot, by a linear probe, or after fine-tuning."""
