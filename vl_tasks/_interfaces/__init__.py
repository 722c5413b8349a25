"""What a plugin implements: models, dialects, kinds, metrics and the hooks that offer them."""
