"""Finding what a change fixes and breaks under failure, with no fault named. run.py tells the whole story."""
