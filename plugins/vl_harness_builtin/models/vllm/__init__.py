"""The model `vllm`: a checkpoint on a vLLM server, which the run starts or which is up already."""
