use std::io::{self, BufWriter, Write};

use super::{Colour, HEIGHT, Point, Shape, WIDTH};

pub(super) fn write(shapes: &[Shape], sink: impl Write) -> io::Result<()> {
    let mut sink = BufWriter::new(sink);
    writeln!(
        sink,
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{HEIGHT}' \
         viewBox='0 0 {WIDTH} {HEIGHT}' font-family='monospace' font-size='12' fill='none' \
         stroke-linecap='round' stroke-linejoin='round'>\n\
         <rect width='{WIDTH}' height='{HEIGHT}' fill='#fff'/>"
    )?;
    shapes.iter().try_for_each(|shape| write_shape(&mut sink, shape))?;
    writeln!(sink, "</svg>")?;
    sink.flush()
}

fn write_shape(sink: &mut impl Write, shape: &Shape) -> io::Result<()> {
    match shape {
        Shape::Stroke { lines, width, colour } => {
            let colour = hex(*colour);
            if let [line] = &lines[..]
                && let [[x, y]] = line[..]
            {
                let radius = width / 2.0;
                return writeln!(
                    sink,
                    "<circle cx='{x:.1}' cy='{y:.1}' r='{radius}' fill='{colour}'/>"
                );
            }
            write_path(sink, &format!("stroke='{colour}' stroke-width='{width}'"), lines)
        }
        Shape::Fill { outlines, colour } => {
            write_path(sink, &format!("fill='{}'", hex(*colour)), outlines)
        }
        Shape::Text { at: [x, y], text, colour } => {
            let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            let (baseline, colour) = (y + 4.0, hex(*colour));
            writeln!(sink, "<text x='{x:.1}' y='{baseline:.1}' fill='{colour}'>{text}</text>")
        }
    }
}

fn write_path(sink: &mut impl Write, attributes: &str, lines: &[Vec<Point>]) -> io::Result<()> {
    write!(sink, "<path {attributes} d='")?;
    for line in lines {
        write!(sink, "M")?;
        line.iter().try_for_each(|[x, y]| write!(sink, "{x:.1},{y:.1} "))?;
    }
    writeln!(sink, "'/>")
}

fn hex([red, green, blue]: Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
