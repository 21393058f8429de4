"""Sets bet up in agents' clients and reads their hook payloads. Hooks load it, so it imports nothing."""
