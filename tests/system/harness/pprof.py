"""A strict reader of profile.proto, which shares no code with stackctl's."""

import collections
import gzip


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def _fields(data):
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = _varint(data, at)
        value, at = _varint(data, at)
        assert tag & 7 in (0, 2), "unknown wire type"
        if tag & 7 == 2:
            assert at + value <= len(data), "cut short"
            value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def _numbers(field):
    data, at = b"".join(field), 0
    while at < len(data):
        value, at = _varint(data, at)
        yield value


class Pprof:
    """`stacks` maps folded stacks, with the labels as first frames, to the first of `types`."""

    def __init__(self, body):
        message = gzip.decompress(body)
        top = _fields(message)
        strings = [text.decode() for text in top[6]]
        self.size, self.sample_count = len(message), len(top[2])
        self.longest_string = max(map(len, top[6]))
        assert strings[0] == ""
        functions = {function[1][0]: strings[function[2][0]] for function in map(_fields, top[5])}
        names = {location[1][0]: functions[_fields(location[4][0])[1][0]]
                 for location in map(_fields, top[4])}
        assert top[1] and top[11], "no sample type or period type"
        *self.types, self.period_type = [f"{strings[kind[1][0]]}:{strings[kind[2][0]]}"
                                         for kind in map(_fields, top[1] + top[11][:1])]
        self.millisecond = top[9][0] // 1_000_000
        self.start, self.seconds, self.period = top[9][0] / 1e9, sum(top[10]) / 1e9, top[12][0]
        self.stacks, self.owners, self.depth = collections.Counter(), set(), 0
        for sample in map(_fields, top[2]):
            values = [value - (value >> 63 << 64) for value in _numbers(sample[2])]
            assert len(values) == len(self.types)
            owners = [strings[label[2][0]] for label in map(_fields, sample[3])]
            frames = [names[location] for location in _numbers(sample[1])]
            self.owners.add(tuple(owners))
            self.depth = max(self.depth, len(frames))
            self.stacks[";".join(owners + frames[::-1])] += values[0]
        self.total = sum(self.stacks.values())
