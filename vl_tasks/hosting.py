"""For a bridge to another harness: our models asked by it, and our tasks exported to it."""

from vl_tasks._export.hosted_model import HostedModel, HostQuestion
from vl_tasks._interfaces.exporter import ExportedGroup, ExportedTask, Exporter

__all__ = ["ExportedGroup", "ExportedTask", "Exporter", "HostQuestion", "HostedModel"]
