# Auto with each of its inputs withheld, and two rivals, on the M1, M3 and tourism competitions.
# It needs the extra `competitions`.
dataset:
  [m1-yearly, m1-quarterly, m1-monthly, m3-yearly, m3-quarterly, m3-monthly, m3-other,
   tourism-yearly, tourism-quarterly, tourism-monthly]
level: [50, 80, 95]
forecasters: theta
windows: 4
scored_windows: 1
methods:
  Auto: {without: [nothing, pool, history, period]}
  Pooled:
  Nixtla:
