"""Speed beside peers. The only place that imports torch or lightgbm."""
