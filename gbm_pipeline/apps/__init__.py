"""The dashboard and the API: thin front ends over `results` and `report`."""
