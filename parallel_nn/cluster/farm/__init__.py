"""The task farm: the master deals whole tasks to whichever slave is free."""
