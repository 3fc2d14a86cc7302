from edge_orbm import Monitor


def taught(rows, **options):
    monitor = Monitor([f"sensor{n}" for n in range(rows.shape[1])], **options)
    monitor.learn_many(rows)
    return monitor
