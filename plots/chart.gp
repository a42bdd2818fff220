# Draws one chart. After style.gp, kzoo sets `name`, `png`, the ranges and the ticks; `width` and
# `height`; the frame, from (x0, y0) to (x1, y1); and these blocks, any of which may be empty:
#
#   $bands            x, low, high                   in sets, which two empty lines part
#   $band_colours     colour                         one for each set
#   $bars             length, low y, high y, colour
#   $dashes, $lines   x, y, colour                   thin if `fine`
#   $leaders, $trends x, y, colour
#   $marks            x, y, point type, size, colour
#   $keys             x, y, point type, colour
#   $texts            x, y, alignment, face, and then a bar and the text
#
# The frame and the last two blocks are in pixels from the top left. $texts holds the users' words,
# which must never be passed to `eval`.

if (png) {
    set terminal pngcairo size 2 * width, 2 * height font "Helvetica,11" fontscale 1.5 \
        linewidth 2 noenhanced
} else {
    set terminal svg size width, height dynamic font "Helvetica,11" noenhanced background "#FFFFFF"
}
set output name . (png ? ".png" : ".svg")
dot = png ? 1.7 : 1

across(x) = 1.0 * x / width
down(y) = 1 - 1.0 * y / height
set margins at screen across(x0), at screen across(x1), at screen down(y1), at screen down(y0)
unset label

array alignments[3] = ["left", "center", "right"]
do for [i = 1:|$texts|] {
    row = $texts[i]
    face = int(word(row, 4))
    set label i row[strstrt(row, "|") + 1:*] front \
        at screen across(word(row, 1)), down(word(row, 2)) \
        font (face ? "" : "Helvetica Bold,12") textcolor rgb (face == 2 ? muted : ink)
    eval "set label i " . alignments[int(word(row, 3)) + 1]
}
do for [i = 1:|$keys|] {
    row = $keys[i]
    set label |$texts| + i "" at screen across(word(row, 1)), down(word(row, 2)) \
        point pointtype int(word(row, 3)) pointsize 0.9 * dot linecolor rgb int(word(row, 4))
}

layers = "plot NaN"
if (|$bands|) {
    layers = layers . ", for [i = 1:|$band_colours|] $bands index i - 1 using 1:2:3" . \
        " with filledcurves fillcolor rgb int($band_colours[i])" . \
        " fillstyle transparent solid 0.25 noborder"
}
if (|$bars|) {
    layers = layers . ", $bars using (0):2:(0):1:2:3:4 with boxxyerror fillstyle solid noborder" . \
        " linecolor rgb variable"
}
if (|$leaders|) {
    layers = layers . ", $leaders using 1:2:3 with lines linewidth 0.6 linecolor rgb variable"
}
if (|$dashes|) {
    layers = layers . ", $dashes using 1:2:3 with lines dashtype (8, 6) linecolor rgb variable"
}
if (|$lines|) {
    layers = layers . ", $lines using 1:2:3 with lines linewidth (fine ? 0.6 : 1.2)" . \
        " linecolor rgb variable"
}
if (|$trends|) {
    layers = layers . ", $trends using 1:2:3 with lines linewidth 1.4 linecolor rgb variable"
}
if (|$marks|) {
    layers = layers . ", $marks using 1:2:($4 * dot):3:5 with points pointsize variable" . \
        " pointtype variable linecolor rgb variable"
}
eval layers
unset output
