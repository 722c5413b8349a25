from vl_harness_builtin.datasets.formats import FORMATS as FORMATS
