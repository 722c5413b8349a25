"""The training behind the fine-tuned kinds of classification and retrieval."""
