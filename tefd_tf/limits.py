"""The stated limits. Input past one is refused before memory is taken for it."""

MAX_SENSORS = 1_000
MAX_CLASSES = 200
MAX_WINDOW = 2_048
MAX_GRID_CELLS = 1_000_000_000  # grid steps x tags, when readings are put on a regular grid
MAX_SENSORS_TIMES_CLASSES = 51_000  # fitting holds a sensors x sensors matrix per class and fold
MIN_NORMAL_ROWS = 50
MAX_IMAGE_CELLS = 100_000  # window x sensors, for the papers' networks
