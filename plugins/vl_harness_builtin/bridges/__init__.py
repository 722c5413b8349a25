"""Our models inside lmms-eval and lm-eval, and our tasks exported to them."""
