//! The `deflate` extra: a stream's output as one raw DEFLATE stream for each
//! attachment, flushed at the end of every frame.

use miniz_oxide::deflate::core::{CompressorOxide, create_comp_flags_from_zip_params};
use miniz_oxide::inflate::stream::InflateState;
use miniz_oxide::{DataFormat, MZFlush, deflate, inflate};

use super::Data;

/// The extra's name.
pub const DEFLATE: &str = "deflate";

/// Compresses frames. A new one may take over at any frame, since it refers to
/// nothing earlier.
pub struct Deflater(Box<CompressorOxide>);

impl Default for Deflater {
    fn default() -> Self {
        let (level, raw, any_strategy) = (5, -15, 0);
        let flags = create_comp_flags_from_zip_params(level, raw, any_strategy);
        Self(Box::new(CompressorOxide::new(flags)))
    }
}

impl Deflater {
    /// The payload that stands for at most [`Data::MAX_OUTPUT`] bytes of `output`.
    pub fn deflate(&mut self, output: &[u8]) -> Vec<u8> {
        // Room for what cannot be compressed at all.
        let mut payload = vec![0; output.len() + output.len() / 4 + 128];
        let done = deflate::stream::deflate(&mut self.0, output, &mut payload, MZFlush::Sync);
        payload.truncate(done.bytes_written);
        payload
    }
}

/// Undoes a [`Deflater`], given its every frame in order.
#[derive(Default)]
pub(super) struct Inflater(Option<Box<InflateState>>);

impl Inflater {
    /// The output in `payload`, unless that is corrupt or too long.
    pub(super) fn inflate(&mut self, payload: &[u8]) -> Option<Vec<u8>> {
        let state = (self.0).get_or_insert_with(|| InflateState::new_boxed(DataFormat::Raw));
        let mut output = vec![0; Data::MAX_OUTPUT + 1];
        let done = inflate::stream::inflate(state, payload, &mut output, MZFlush::Sync);
        output.truncate(done.bytes_written);
        let whole = done.status.is_ok() && done.bytes_consumed == payload.len();
        (whole && output.len() <= Data::MAX_OUTPUT).then_some(output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    fn frame() -> impl Strategy<Value = Vec<u8>> {
        let noise = (1..=Data::MAX_OUTPUT, any::<u64>()).prop_map(|(length, mut state)| {
            let next = |_| {
                state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
                (state >> 56) as u8
            };
            (0..length).map(next).collect()
        });
        let repeats = (vec(any::<u8>(), 1..64), 1..=256usize);
        prop_oneof![noise, repeats.prop_map(|(part, times)| part.repeat(times))]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..crate::seeded() })]

        #[test]
        fn each_frame_comes_back_whole_from_any_deflater(frames in vec((frame(), 0..8u8), 1..24)) {
            let (mut deflater, mut inflater) = (Deflater::default(), Inflater::default());
            for (output, lot) in frames {
                if lot == 0 {
                    deflater = Deflater::default();
                }
                prop_assert!(inflater.inflate(&deflater.deflate(&output)) == Some(output));
            }
        }
    }

    #[test]
    fn a_frame_that_inflates_past_the_limit_is_refused() {
        for (length, fits) in [(Data::MAX_OUTPUT, true), (Data::MAX_OUTPUT + 1, false)] {
            let payload = Deflater::default().deflate(&vec![b'y'; length]);
            assert_eq!(Inflater::default().inflate(&payload).is_some(), fits);
        }
        assert_eq!(Inflater::default().inflate(b"\xff\xff\xff"), None);
    }
}
