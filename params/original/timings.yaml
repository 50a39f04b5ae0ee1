# Seconds that a fit took on one core of a small cloud machine. They serve only to estimate how long
# a study will take, until your own results have been timed.
