"""The flow meter, and the one home of CICFlowMeter's formulas."""
