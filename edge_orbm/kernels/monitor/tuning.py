"""The monitor's constants, shared by the kernels and the ONNX graph. One set serves all data.

Distances are mean squares of scaled values, so 1 is a channel's own variance.
"""

# Channels
WARM_UP = 5  # readings that only find a channel's origin
WILD = 3.0  # ranges outside its range at which a reading may be a dropout
WILD_ROWS = 2.9  # varying readings out there before they are believed,
ABSURD = 100.0  # ten times as many beyond this many ranges
ESTABLISHED = 100.0  # of a channel with this many readings,
WILD_REPEAT = 0.02  # and a repeated value counts only this much
DRIFTED = 0.23  # a channel is rescaled when its spread is this far from 1
LEAP = 4.0  # standard deviations of a jump that votes for a dropout value, and steps of any leap
SENTINEL_VOTES = 3.0
LIMIT = 1e4  # of a scaled value
FLOOR_STEPS = 0.4  # steps of noise granted to a channel that seldom changes
CONSTANT_SHARE = 0.05  # of its value, granted to one that never has
COUNTER_STEPS = 5.0  # a channel with this many steps is a counter,
REVERSALS = 0.05  # if less than this share of them go against the trend
STUCK_FACTOR = 5.0  # stuck is this many times its longest run,
STUCK_MARGIN = 12.0  # and this many rows more

# Network
NEURON_NOVELTY = 0.06  # the RMSE, in the directions without a neuron, that adds one
RIDGE_SHARE = 5e-5  # noise variance added to each channel,
RIDGE_ROWS = 3.0  # and rows of independent noise at the start
WANDER_ROWS = 10.0  # further rows of noise for each unit of a channel's slowness,
STEADY = 2.0  # beyond this many,
MOST_WANDER_ROWS = 300.0  # up to this many
WITHIN = 0.85  # the share of its regime's centre that is taken off a row before it is learned
CD_DAMPING = 16.0  # shortens the step for a large row, which would overshoot
FILL_STEPS = 6  # of conjugate gradients, for missing values
FILLED = 1e-6
LEAST_STEP = 2e-5  # the least weight of a row, as a share of all before it
FAMILIAR = 5000.0  # rows of a regime that count in full
NETWORK_HORIZON = 20_000.0  # rows that it takes to move the network after the learning period

# Regimes
HORIZON = 1500.0  # rows over which a regime follows drift,
CATCH_UP = 5.0  # or up to this many times fewer while it catches up
FAR = 30.0  # the most that one channel adds to a distance
STEPPY = 10.0  # how much less say in it a channel has for its coarse steps
BLEND = 0.6  # regimes blend if their distance is within this of the nearest one's,
BLEND_FAR = 0.3  # plus this share of it
LEAST_SLOPE = 10.0  # of the free energy, below which the blend stays as it is
REACH = 3.0  # the most that it moves, in its own spreads, or it would explain a fault away
REGIME_SHRINK = 60.0  # rows at which a regime has half its say
REGIME_NOVELTY = 0.45  # distance that counts towards a new regime,
JITTER = 1.2  # beyond this many times the distance from one row to the next
STAY = 0.01  # a step this much smaller than that distance,
STAY_CHANNELS = 8  # in this many channels or more
STAY_RATE = 0.3  # lowers it by this share
PUZZLE = 0.3  # a row also counts by this much for each usual score that it has
PUZZLING = 2.0  # beyond this many
CALM = 0.1  # any other row takes this share of the step between rows off the count
UNREST = 12.0  # the count that starts a regime,
PRICE = 3.0  # plus this many times the cost of making room
NOISE_PRIOR = 0.7  # times the network's own variance, added to a regime's noise
NOISE_CLIP = 50.0
STRETCH = 0.18  # noise grows by this share for each usual distance further from a regime,
STRETCH_CLIP = 6.0  # up to this many

# Averages
QUICK_RATE = 0.2
SLOW_RATE = 0.06
SLACK_SHARE = 1.5  # a fault is over when the quick average is this many times the surprise,
SLACK = 3.5  # and this many standard deviations more
SLOW_SLACK = 5.5  # standard deviations by which the slow average may exceed the quick one
SHAKE_RATE = 0.04
SHAKE_CLIP = 70.0
SHAKE_SLACK = 2.2
ENERGY_CLIP = 5.0  # of one row, in usual free energies

# Score
INSTANT = 0.6  # the weight of the surprise, beside 1 for each of its averages
SHAKE = 2.2  # the weight of the average square,
SHAKE_ALL = 3.0  # and its further weight in the mean over channels
PEAK = 0.3  # the weight of the worst channel beside that mean
ENERGY = 0.8  # the weight of the average row's free energy
STRIDES = 1.4  # a step this many times a channel's largest
EMPHASIS = 6.0  # multiplies its weight by this, if no other has one,
BACK = 1.0  # until its squared surprise is down to this
CAUTION = 110.0  # rows of learning that a slowly wandering channel needs, per unit of slowness
LEAST_CAUTION = 0.05  # however long the learning period, per unit of slowness
STUCK_SCORE = 3.0

# Blame
BLAME_NOISE = 0.2  # the weight of unsmoothed squares beside the quick average
BLAME_GATE = 100.0  # a channel that is less alarming than this is blamed less
STUCK_BLAME = 100.0
NO_BLAME = 1e-3  # added to the whole, so that shares of nothing are zero

# Calibration
RECENCY = 3.5  # a row's weight grows as this power of its place, less one
QUIET = 0.5  # rows of a regime with less than this share of the usual noise count for less
SPREAD_CLIP = 25.0
LEAST_SPREAD = 0.05
LEAST_ENERGY = 0.08  # about what averaging leaves of noise
LEAST_SCORE = 3.0
MEAN_CLIP = 2.0
TAIL_CLIP = 5.0
MARGIN = 1.75  # the threshold is this many usual scores,
FEW_CHANNELS = 24.0  # plus this over the channels, since a mean of few is noisy,
TAIL = 3.4  # plus this times the score's upward spread,
LASTING = 5.5  # plus more where deviations last, and so will differ in the next recording

# Alarm
RAISE_AFTER = 3
CLEAR_AFTER = 10
CLEAR_BELOW = 0.8
ACCEPT_ROWS = 200
