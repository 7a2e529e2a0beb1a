"""What a person asks for, and how that becomes a recipe. No torch."""
