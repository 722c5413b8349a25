"""The values that pass between the parts: media, samples, requests and answers."""
