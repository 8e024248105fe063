"""From a folder of scans to grains and counts.

from pollen_lab.counting import count
result = count("runs/first", "scans", out="counted")
print(result.counts)
"""

from pollen_lab.counting.run import Count, count

__all__ = ["Count", "count"]
