"""Every option, declared once for the command line, the estimators and the run file. Imports no NumPy."""
