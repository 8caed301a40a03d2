"""Getting the user's program to a worker.  Start at shipment.py, or skip this folder."""
