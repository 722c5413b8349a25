FORMATS: dict[str, object] = {}
