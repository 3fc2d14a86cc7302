"""The monitor's constants, shared by the kernels and the ONNX graph. One set serves all data.

Distances are mean squares of scaled values, so 1 is a channel's own variance.
"""

NEGLIGIBLE = 1e-12

# Channels
WARM_UP = 5  # readings that only find a channel's origin
WILD = 3.0  # ranges outside its range at which a reading may be a dropout
LIMIT = 1e4  # of a scaled value
FLOOR_STEPS = 0.4  # steps of noise granted to a channel that seldom changes
CONSTANT_SHARE = 0.05  # of its value, granted to one that never has
REVERSALS = 0.05  # a channel with fewer of its steps against the trend is a counter
STUCK_FACTOR = 3.0  # stuck is this many times its longest run,
STUCK_MARGIN = 12.0  # and this many rows more

# Network
NEURON_NOVELTY = 0.06  # the reconstruction RMSE that adds a neuron
RIDGE_SHARE = 1e-4  # noise variance added to each channel,
RIDGE_ROWS = 1.7  # and rows of independent noise at the start
CD_RATE = 0.1
FILL_STEPS = 6  # of conjugate gradients, for missing values
FILLED = 1e-6
FAMILIAR = 5000.0  # rows of a regime that count in full
HORIZON = 2000.0  # rows over which a regime follows drift

# Regimes
FAR = 30.0  # the most that one channel adds to a distance
BLEND = 0.56  # regimes blend if their distance is within this of the nearest one's,
BLEND_FAR = 0.7  # plus this share of it
REGIME_SHRINK = 70.0  # rows at which a regime has half its say
REGIME_NOVELTY = 0.4  # distance beyond the noise that counts towards a new regime
REGIME_RATIO = 2.0  # the noise is this many typical distances,
JITTER = 2.7  # or this many typical steps if that is less
UNREST = 14.0  # the count that starts a regime,
PRICE = 2.0  # plus this many times the cost of making room
NOISE_PRIOR = 1.1  # times the network's own variance, added to a regime's noise
NOISE_CLIP = 45.0

# Score
QUICK_RATE = 0.13
SLOW_RATE = 0.048
SLACK = 3.0  # standard deviations by which an average may exceed the next faster one
INSTANT_SHARE = 0.6  # the weight of the surprise beside its averages
PEAK = 0.025  # the weight of the worst channel beside the mean of all
ENERGY = 2.9  # the weight of the averaged squares
ENERGY_RATE = 0.01
ENERGY_CLIP = 9.0
ENERGY_SLACK = 1.5
CAUTION = 100.0
STUCK_SCORE = 3.0
STUCK_BLAME = 100.0
NO_BLAME = 1e-3  # added to the whole, so that shares of nothing are zero

# Calibration
RECENCY = 5.0  # a row's weight grows as this power of its place, less one
SPREAD_CLIP = 12.0
LEAST_SPREAD = 0.05
LEAST_SCORE = 0.5
TAIL = 1.4  # upward standard deviations of the score's logarithm, under the threshold
MARGIN = 2.8  # and a factor on top
FEW_CHANNELS = 2.0  # a mean over few channels is noisier

# Alarm
RAISE_AFTER = 3
CLEAR_AFTER = 10
CLEAR_BELOW = 0.8
ACCEPT_ROWS = 200
