"""What several protocols share. Nothing here imports a protocol's package."""
