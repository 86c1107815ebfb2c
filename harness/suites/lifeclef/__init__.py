"""The five LifeCLEF 2024 challenges."""
