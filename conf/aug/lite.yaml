# `basic` with quarter turns only. They keep boxes exact, where a free turn has to guess the grain's outline.
defaults:
  - basic
  - _self_

name: lite
default:
  Rotation: {p: 0.0}
