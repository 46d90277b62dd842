//! A site's image rows, from which each epoch renders a different image. With one fixed image for each site, the
//! network memorises the positions of the reads.

use rand::RngExt;

use crate::methods::AlleleQuery;
use crate::methods::csv_filter::{IMAGE_SIZE, draw_rows, stretch_rows};
use crate::nn::image::Image;
use crate::random::Rng;

const MIN_KEPT_FRACTION: f64 = 0.6;

/// The end offset and the pixels of each alignment, in order of start offset.
pub struct Pileup(Vec<(i64, [u8; IMAGE_SIZE])>);

impl Pileup {
    pub fn new(query: &AlleleQuery) -> Self {
        Self(draw_rows(query).into_iter().map(|(end, row)| (end, row.map(|value| value.round() as u8))).collect())
    }

    /// The encoder's image, to within rounding.
    pub fn render_image(&self) -> Image {
        stretch_rows(self.0.iter().map(|(_, row)| row.map(f32::from)))
    }

    /// The image of a random subset of the alignments, on a random strand of the reference.
    pub fn render_random_image(&self, rng: &mut Rng) -> Image {
        let (kept_fraction, is_mirrored) = (rng.random_range(MIN_KEPT_FRACTION..1.0), rng.random());
        let mut rows: Vec<_> = self.0.iter().copied().filter(|_| rng.random_bool(kept_fraction)).collect();
        if is_mirrored {
            mirror_rows(&mut rows);
        }
        Self(rows).render_image()
    }
}

/// On the reverse strand, an alignment starts at its end offset.
fn mirror_rows(rows: &mut [(i64, [u8; IMAGE_SIZE])]) {
    rows.sort_by_key(|&(end, _)| std::cmp::Reverse(end));
    rows.iter_mut().for_each(|(_, pixels)| pixels.reverse());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrored_rows_are_in_order_of_their_new_starts() {
        let build_row = |start, end| (end as i64, std::array::from_fn(|x| u8::from((start..end).contains(&x))));
        let mut rows = [build_row(0, 200), build_row(10, 100), build_row(50, 224)];
        mirror_rows(&mut rows);
        let expected = [build_row(0, 174), build_row(24, 224), build_row(124, 214)];
        assert_eq!(rows.map(|(_, pixels)| pixels), expected.map(|(_, pixels)| pixels));
    }
}
