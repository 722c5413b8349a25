"""Ordering: whether the scores of several rows come out in their labels' order, as for XVNLI and MaRVL."""
