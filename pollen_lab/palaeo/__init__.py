"""Count tables, concentrations, age models and zones. Never imports torch."""
