"""One thin module per verb. Each defines `command` and imports its heavy parts when called."""
