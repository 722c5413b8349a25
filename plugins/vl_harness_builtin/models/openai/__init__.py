"""The model `openai`: any server with the chat completions API."""
