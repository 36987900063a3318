use std::io::{self, BufWriter, Write};

use super::{Colour, HEIGHT, Shape, WIDTH};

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
        Shape::Stroke { points, width, colour } => {
            let colour = hex(*colour);
            if let [[x, y]] = points[..] {
                let radius = width / 2.0;
                return writeln!(
                    sink,
                    "<circle cx='{x:.1}' cy='{y:.1}' r='{radius}' fill='{colour}'/>"
                );
            }
            write!(sink, "<polyline stroke='{colour}' stroke-width='{width}' points='")?;
            points.iter().try_for_each(|[x, y]| write!(sink, "{x:.1},{y:.1} "))?;
            writeln!(sink, "'/>")
        }
        Shape::Text { at: [x, y], text, colour } => {
            let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            let (baseline, colour) = (y + 4.0, hex(*colour));
            writeln!(sink, "<text x='{x:.1}' y='{baseline:.1}' fill='{colour}'>{text}</text>")
        }
    }
}

fn hex([red, green, blue]: Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
