"""What a model plugin implements, and the dialects in which models are asked and read."""

from vl_tasks._base.files import hash_files
from vl_tasks._base.options import Options
from vl_tasks._interfaces.dialect import Dialect
from vl_tasks._interfaces.model import PROTOCOLS, Encoders, Model

__all__ = ["PROTOCOLS", "Dialect", "Encoders", "Model", "Options", "hash_files"]
