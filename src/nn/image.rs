//! Images of alignments. They are resampled during rendering, since at one pixel per base they could take hundreds of
//! MB.

use std::ops::Range;

use ndarray::ArrayD;

#[derive(Clone, PartialEq)]
pub struct Image {
    /// Channels, rows and columns.
    pub shape: [usize; 3],
    pub values: Vec<u8>,
}

/// Stacks images of equal shape into a batch, scaled to 0..=1.
pub fn stack_images(images: &[&Image]) -> ArrayD<f32> {
    let mut values = Vec::with_capacity(images.len() * images[0].values.len());
    for image in images {
        values.extend(image.values.iter().map(|&value| f32::from(value) * (1.0 / 255.0)));
    }
    super::stack_examples(&images[0].shape, values)
}

/// Resampling filters. Both antialias when downsampling, as those of Pillow and torchvision do.
#[derive(Clone, Copy)]
pub enum ResampleFilter {
    Bilinear,
    /// The Keys kernel, with a = -0.5.
    Bicubic,
}

impl ResampleFilter {
    fn get_radius(self) -> f32 {
        match self {
            Self::Bilinear => 1.0,
            Self::Bicubic => 2.0,
        }
    }

    /// The area under the filter from its centre to `offset`.
    fn integrate_to(self, offset: f32) -> f32 {
        let t = offset.abs().min(self.get_radius());
        let area = match self {
            Self::Bilinear => t - t * t / 2.0,
            Self::Bicubic if t <= 1.0 => t + t.powi(3) * (0.375 * t - 2.5 / 3.0),
            Self::Bicubic => t * (2.0 + t * (-2.0 + t * (2.5 / 3.0 - 0.125 * t))) - 1.0 / 6.0,
        };
        area * offset.signum()
    }
}

/// Maps a range of reference offsets or row indices onto pixels.
pub struct Axis {
    filter: ResampleFilter,
    source: Range<i64>,
    pixels_per_unit: f32,
    /// The length of one filter unit, in pixels.
    filter_scale: f32,
    /// For each pixel, the factor that normalises its weights to 1 where the image border truncates the filter.
    normalizers: Vec<f32>,
}

impl Axis {
    pub fn new(filter: ResampleFilter, source: Range<i64>, pixel_count: usize) -> Self {
        let pixels_per_unit = pixel_count as f32 / (source.end - source.start).max(1) as f32;
        let filter_scale = pixels_per_unit.max(1.0);
        let mut axis = Self { filter, source, pixels_per_unit, filter_scale, normalizers: Vec::new() };
        axis.normalizers =
            (0..pixel_count).map(|pixel| 1.0 / axis.integrate_pixel(pixel, 0.0, pixel_count as f32)).collect();
        axis
    }

    fn integrate_pixel(&self, pixel: usize, start: f32, end: f32) -> f32 {
        let integrate_to_edge = |edge: f32| self.filter.integrate_to((edge - pixel as f32 - 0.5) / self.filter_scale);
        integrate_to_edge(end) - integrate_to_edge(start)
    }

    /// The pixels that the source `interval` contributes to, with its weight in each.
    pub fn compute_pixel_weights(&self, interval: Range<i64>) -> impl Iterator<Item = (usize, f32)> {
        let to_pixels = |coordinate: i64| {
            (coordinate.min(self.source.end) - self.source.start).max(0) as f32 * self.pixels_per_unit
        };
        let (start, end, radius) =
            (to_pixels(interval.start), to_pixels(interval.end), self.filter.get_radius() * self.filter_scale);
        let pixels = (start - radius + 0.5) as usize..((end + radius + 0.5) as usize).min(self.normalizers.len());
        pixels.map(move |pixel| (pixel, self.integrate_pixel(pixel, start, end) * self.normalizers[pixel]))
    }

    pub fn paint_interval(&self, interval: Range<i64>, value: f32, row: &mut [f32]) {
        self.compute_pixel_weights(interval).for_each(|(pixel, weight)| row[pixel] += value * weight);
    }
}

/// Resamples `rows`, of `column_count` values each, to one image channel with `height` rows.
pub fn resize_rows(
    rows: &[f32],
    column_count: usize,
    height: usize,
    filter: ResampleFilter,
) -> impl Iterator<Item = u8> + use<> {
    let axis = Axis::new(filter, 0..(rows.len() / column_count) as i64, height);
    let mut channel = vec![0.0f32; height * column_count];
    for (row, row_index) in rows.chunks(column_count).zip(0..) {
        for (pixel, weight) in axis.compute_pixel_weights(row_index..row_index + 1) {
            channel[pixel * column_count..].iter_mut().zip(row).for_each(|(sum, value)| *sum += value * weight);
        }
    }
    channel.into_iter().map(|value| (value + 0.5) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resampling_preserves_a_constant_signal() {
        for (filter, length) in [ResampleFilter::Bilinear, ResampleFilter::Bicubic]
            .into_iter()
            .flat_map(|filter| [(filter, 7), (filter, 9999)])
        {
            let (axis, mut row) = (Axis::new(filter, 50..50 + length, 20), [0.0; 20]);
            (50..50 + length).for_each(|coordinate| axis.paint_interval(coordinate..coordinate + 1, 100.0, &mut row));
            assert!(row.iter().all(|value| (value - 100.0).abs() < 0.1), "{row:?}");
        }
    }

    #[test]
    fn subpixel_interval_is_weighted_by_its_coverage() {
        let (axis, mut row) = (Axis::new(ResampleFilter::Bilinear, 0..1000, 10), [0.0; 10]);
        axis.paint_interval(490..510, 100.0, &mut row);
        assert_eq!(row.map(f32::round), [0.0, 0.0, 0.0, 0.0, 10.0, 10.0, 0.0, 0.0, 0.0, 0.0]);
    }
}
