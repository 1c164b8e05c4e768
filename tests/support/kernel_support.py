"""What the tests of kprobes share."""

READ_THE_DISK = "dd if=/dev/nullb0 of=/dev/null bs=16k count=1 iflag=direct status=none"


def fields_of(events, name):
    return [event["fields"] for event in events if event["name"] == name]
