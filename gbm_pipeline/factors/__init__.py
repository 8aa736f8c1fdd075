"""Factors, one module per family. Each declares its inputs and window, and is handed nothing later than its month."""
