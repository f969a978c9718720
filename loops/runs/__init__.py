"""What can be done with a run. The API, the admin and the commands all call these."""
