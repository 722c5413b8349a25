kind: correlation
version: 1
metrics:
  - kendall_c
  - kendall_b
  - spearman
  - kendall_c_unclamped
  - kendall_b_unclamped
  - spearman_unclamped
  - kendall_c_resampled
  - kendall_c_spread
  - kendall_b_resampled
  - kendall_b_spread
  - spearman_resampled
  - spearman_spread
