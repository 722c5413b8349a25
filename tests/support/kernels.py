"""Faster arithmetic for the tests of real weights."""


def use_onednn(monkeypatch):
    """Sends large float32 products through oneDNN, which on AMD's processors is about a quarter faster than MKL.

    It is float32 all the same, for the harness and for the references alike.
    """
    import torch

    stock = torch.nn.functional.linear

    def linear(inputs, weight, bias=None):
        is_large = inputs.numel() >= 32 * weight.shape[-1] and weight.numel() >= 100_000
        if is_large and inputs.is_cpu and inputs.dtype == torch.float32 and not torch.is_grad_enabled():
            return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        return stock(inputs, weight, bias)

    if torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available():
        monkeypatch.setattr(torch.nn.functional, "linear", linear)
        monkeypatch.setattr(
            "transformers.pytorch_utils.Conv1D.forward", lambda self, x: linear(x, self.weight.T, self.bias)
        )
