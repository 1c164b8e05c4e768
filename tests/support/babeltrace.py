"""Reads a trace with babeltrace2, which shares no code with Sonde."""
import bt2


def read_with_babeltrace(folder):
    """The events, and the sum of the losses."""
    messages = list(bt2.TraceCollectionMessageIterator(str(folder)))
    return ([message for message in messages if isinstance(message, bt2._EventMessageConst)],
            sum(message.count for message in messages
                if isinstance(message, bt2._DiscardedEventsMessageConst)))
