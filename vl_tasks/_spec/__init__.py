"""From a YAML file to a checked, frozen task. It loads no data."""
