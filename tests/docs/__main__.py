"""Prints what the tests do with each block of the manual."""

from collections import Counter

from tests.docs.fates import fate
from tests.docs.pages import blocks

counts = Counter()
for block in blocks():
    outcome, remark = fate(block) or ("UNKNOWN", "")
    counts[outcome] += 1
    print(f"{block!s:32}{block.language:12}{outcome:12}{remark}".rstrip())
print(f"{counts.total()} blocks: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
