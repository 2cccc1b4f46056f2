"""The detector's networks, in Keras 3 with backend-neutral layers. Stored weights depend on the order of the layers."""
