"""gnp-plus: small edits to what a weak episode transited, raced against their parents."""
