"""Live sources, brokers, alerts and recording."""
