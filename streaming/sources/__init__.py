"""Sources of live video and poses."""
