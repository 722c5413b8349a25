"""Captioning: COCO's caption metrics with their tokenizers, and CLIPScore."""
