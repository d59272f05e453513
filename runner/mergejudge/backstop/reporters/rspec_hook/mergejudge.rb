# Listens to RSpec's reporter, and saves the results in the form that own_format.py reads.
module MergejudgeReporter
  ADDRESS = /(?<=:)0x\h{8,}/ # in a title that shows an object

  class << self
    def watch
      @file = File.join(ENV["MERGEJUDGE_RESULTS"], "rspec-#{(Time.now.to_f * 1000).to_i}-#{Process.pid}.json")
      @errors = []
      @folder = Dir.pwd
      ENV["MERGEJUDGE_IN_TEST"] = "1"
      File.write(@file, "")
      RSpec::Core::Reporter.prepend(self)
    end

    # An error in a file that is being loaded, or in a hook of the whole suite or after a group.
    def add_error(error, context)
      places = Array(error.backtrace).map { |line| line[/\A(.+_spec\.rb):\d/, 1] }
      file = context[/while loading (.+)\.$/, 1] || places.compact.first
      @errors << {
        file: file && File.expand_path(file, @folder), titles: file ? [] : [context.strip], outcome: "failed", seconds: 0,
        message: "#{error.class}: #{error.message}"
      }
    end

    def save(examples)
      examples = [] if RSpec.configuration.dry_run? # it passes every example without running it
      # A test that calls exit leaves its example without a status.
      has_failed = examples.any? { |example| example.execution_result.status == :failed }
      return if !has_failed && examples.any? { |example| example.execution_result.status.nil? }

      finished = examples.select { |example| example.execution_result.status }
      # In the order of the source, whatever order they ran in.
      sorted = finished.sort_by { |example| example.id.gsub(/\d+/) { |number| number.rjust(9) } }
      tests = sorted.map { |example| result(example) }
      is_whole = @errors.empty? && finished.size >= RSpec.world.example_count
      File.write(@file, json(tests: tests + @errors, ran_every_test: is_whole))
    rescue StandardError
      nil # an error of ours must not change how the tests end
    end

    private

    def result(example)
      ended = example.execution_result
      groups = example.example_group.parent_groups.reverse.map(&:description)
      error = ended.exception
      {
        file: File.expand_path(example.metadata[:rerun_file_path], @folder),
        titles: [*groups, title(example)].map { |each| text(each).gsub(ADDRESS, "0x") },
        outcome: ended.status == :pending ? "skipped" : ended.status.to_s,
        seconds: ended.run_time.to_f,
        message: ended.status == :failed ? "#{error.class}: #{error.message}" : ended.pending_message.to_s
      }
    end

    # RSpec names an example that has no title after its last matcher or its line number, and both can vary.
    def title(example)
      return example.description unless example.metadata[:description_args].empty?

      File.readlines(example.metadata[:absolute_file_path])[example.metadata[:line_number] - 1].to_s.scrub.strip
    rescue SystemCallError
      example.description
    end

    def text(value)
      value.to_s.dup.force_encoding("UTF-8").scrub
    end

    # Requiring json would change which methods the tests see, and could load another version than the Gemfile's.
    def json(value)
      case value
      when Hash then "{#{value.map { |key, each| "#{json(key.to_s)}:#{json(each)}" }.join(',')}}"
      when Array then "[#{value.map { |each| json(each) }.join(',')}]"
      when String then "\"#{text(value).gsub(/["\\\x00-\x1f]/) { |char| format('\u%04x', char.ord) }}\""
      when nil then "null"
      else value.to_s
      end
    end
  end

  def notify_non_example_exception(error, context)
    MergejudgeReporter.add_error(error, context)
    super
  end

  def finish
    MergejudgeReporter.save(examples)
    super
  end
end

is_ours = ENV["MERGEJUDGE_RESULTS"] && !ENV["MERGEJUDGE_IN_TEST"] && !ENV["PYTEST_CURRENT_TEST"]
MergejudgeReporter.watch if is_ours && (RSpec::Core::Version::STRING.split(".").map(&:to_i) <=> [3, 6]) >= 0
