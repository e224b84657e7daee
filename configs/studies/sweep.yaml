# Three levels at three horizons. Each of the nine is ranked apart, and all are in one report.
dataset: [co2, elnino, sunspots, elec-equip, us-gdp, us-investment, us-unemployment, us-tbill]
alpha: [0.2, 0.1, 0.05]
ahead: [1, 4, 12]
T_burnin: 50
forecasters: theta
methods:
  Auto:
  DtACI:
  PID: {lrs: [null]}  # Its default rate, which allows for the delay.
  Trail: {weight_length: [50, 200]}
