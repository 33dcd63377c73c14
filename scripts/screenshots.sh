#!/bin/sh
# Retakes the pictures in docs/images from the browser tests. demo.png is of
# `up --demo`; the others are of a Room whose Agent the test plays.
# Needs Chromium and `npm ci --prefix room/web`. The pictures use the Inter and
# JetBrains Mono fonts if they are installed.
set -eu
cd "$(dirname "$0")/.."

shots=$(mktemp -d)
trap 'rm -rf "$shots"' EXIT
CI=1 go test ./room/web -count=1 -run 'EveryScreen|EveryStateOfAChange|TheDemo' -screenshots "$shots"

mkdir -p docs/images
cp "$shots/demo.png" docs/images/demo.png
cp "$shots/change-desktop-light.png" docs/images/change.png
cp "$shots/review-desktop-light.png" docs/images/review.png
cp "$shots/summary-desktop-dark.png" docs/images/summary.png
cp "$shots/command-phone-light.png" docs/images/phone.png
