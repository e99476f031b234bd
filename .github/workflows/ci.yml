name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tox:
    runs-on: ubuntu-latest
    # Debian has Chromium as a plain package, where Ubuntu has only a snap.
    container: python:3.12-bookworm
    strategy:
      fail-fast: false
      matrix:
        env: [lint, latest, lowest, scrapy214, scrapy215, scrapy216, scrapy217, scrapy218, scrapy219]
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update -qq && apt-get install -y -qq redis-server chromium
      - run: pip install tox tox-uv
      - run: tox run -e ${{ matrix.env }}
