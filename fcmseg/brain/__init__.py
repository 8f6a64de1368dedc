"""All that knows of brains and MR scans. `mri` is the method that puts these modules to work.

In the order in which they run, with the modules that each one calls:

1. `alignment` moves a second scan onto the first, if `read_image` is asked to.
2. `finding` narrows the mask to the brain.

   - `placement` lays the atlas over the scan, by its tissues or else by its skull.
   - `registration` deforms the atlas to follow the scan.
   - `contrasts` tells T1, T2, PD and FLAIR apart.
   - `extraction` moves the atlas's border to the inner face of the skull.

3. `air` leaves out the air instead, where no brain was found.
4. `bias` divides out the bias field, which `fields` fits.
5. `lesions` marks the bright patches of a FLAIR.
6. `classes` fits and assigns the three classes, with the centers and fractions of `tissues`.
7. `findings` gives the result its `Brain`, with the volumes.

They share `volume` (resampling), `affine` (the optimizer), `atlas` (the maps), `subject` (what one
step hands to the next) and `checks` (the warnings).
"""
